// As much of ML-Agents 3.0 as the package calls, with its names, its shapes and the order of its calls.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.Sensors.Reflection;
using Unity.MLAgents.SideChannels;
using UnityEngine;

namespace Unity.MLAgents
{
    public class Academy
    {
        public static bool IsInitialized, HasTrainer;
        public bool IsCommunicatorOn => HasTrainer;

        static readonly Lazy<Academy> k_Lazy = new Lazy<Academy>(() => new Academy());
        public static Academy Instance => k_Lazy.Value;

        /// <summary>What the trainer's first command holds. As in ML-Agents, it is read while the Academy is being made.</summary>
        public static Guid? Request;

        public event Action<int> AgentPreStep;
        internal event Action AgentSendState;

        Academy()
        {
            IsInitialized = true;
            SideChannelManager.Channels.FirstOrDefault(each => each.ChannelId == Request)?.Receive();
        }

        public void EnvironmentStep()
        {
            AgentPreStep?.Invoke(0);
            AgentSendState?.Invoke();
        }
    }

    public class DecisionRequester : MonoBehaviour { public int DecisionPeriod; }

    public class Agent : MonoBehaviour
    {
        public int MaxStep;
        public bool WantsDecision = true;
        public List<ISensor> Sensors => sensors;
        internal List<ISensor> sensors;
        List<IActuator> m_ActuatorManager;
        IActuator m_VectorActuator;
        VectorSensor m_Vector;

        public void LazyInitialize()
        {
            Academy.Instance.AgentSendState += SendInfo;
            m_VectorActuator = new VectorActuator { ActionSpec = GetComponent<BehaviorParameters>().BrainParameters.ActionSpec };
            m_ActuatorManager = GetComponentsInChildren<ActuatorComponent>().SelectMany(each => each.CreateActuators()).Prepend(m_VectorActuator).ToList();
            CollectSensors();
        }

        void SendInfo()
        {
            if (WantsDecision)
            {
                Decide();
            }
        }

        public virtual void CollectObservations(VectorSensor sensor) { }
        public virtual void Initialize() { }
        public virtual void OnEpisodeBegin() { }
        public virtual void OnActionReceived(ActionBuffers actions) { }
        public virtual void Heuristic(in ActionBuffers actionsOut) { }
        public void SetReward(float reward) { }
        public void EndEpisode() => Sensors.ForEach(each => each.Reset());

        /// <summary>When it is enabled, and whenever the Inspector checks its model.</summary>
        public List<ISensor> CollectSensors()
        {
            var brain = GetComponent<BehaviorParameters>().BrainParameters;
            var found = GetComponentsInChildren<SensorComponent>().SelectMany(each => each.CreateSensors());
            m_Vector = brain.VectorObservationSize > 0 ? new VectorSensor(brain.VectorObservationSize) : null;
            found = m_Vector == null ? found : found.Concat(StackingSensor.Around(m_Vector, brain.NumStackedVectorObservations));
            found = GetComponent<BehaviorParameters>().ObservableAttributeHandling == ObservableAttributeOptions.Ignore
                ? found
                : found.Concat(ObservableAttribute.CreateObservableSensors(this));
            return sensors = found.OrderBy(each => each.GetName(), StringComparer.InvariantCulture).ToList();
        }

        public List<float>[] Decide()
        {
            Sensors.ForEach(each => each.Update());
            CollectObservations(m_Vector);
            return Sensors.Select(ObservationWriter.Read).ToArray();
        }
    }
}

namespace Unity.MLAgents.Policies
{
    public enum BehaviorType { Default, HeuristicOnly, InferenceOnly }
    public enum ObservableAttributeOptions { Ignore, ExcludeInherited, ExamineAll }
    public class BrainParameters { public int VectorObservationSize = 1, NumStackedVectorObservations = 1; public ActionSpec ActionSpec; }

    public class BehaviorParameters : MonoBehaviour
    {
        public BrainParameters BrainParameters { get; } = new BrainParameters();
        public BehaviorType BehaviorType;
        public ObservableAttributeOptions ObservableAttributeHandling;
        public string BehaviorName = "My Behavior";
        public string FullyQualifiedBehaviorName => BehaviorName + "?team=0";
    }
}

namespace Unity.MLAgents.Actuators
{
    public struct ActionSpec
    {
        public int NumContinuousActions;
        public int[] BranchSizes;
        public static ActionSpec MakeContinuous(int numActions) => new ActionSpec { NumContinuousActions = numActions };
    }

    public readonly struct ActionBuffers { public float[] ContinuousActions { get; } }
    public interface IActuator { ActionSpec ActionSpec { get; } string Name { get; } }
    public abstract class ActuatorComponent : MonoBehaviour
    {
        public abstract IActuator[] CreateActuators();
        public abstract ActionSpec ActionSpec { get; }
    }

    class VectorActuator : IActuator
    {
        public ActionSpec ActionSpec { get; set; }
        public string Name => $"VectorActuator-Continuous-{ActionSpec.NumContinuousActions}";
    }
}

namespace Unity.MLAgents.SideChannels
{
    public class IncomingMessage { }

    public class OutgoingMessage : IDisposable
    {
        internal byte[] Bytes;
        public void SetRawBytes(byte[] data) => Bytes = data;
        public void Dispose() { }
    }

    public abstract class SideChannel
    {
        public readonly List<byte[]> Queue = new List<byte[]>();
        public Guid ChannelId { get; protected set; }
        protected abstract void OnMessageReceived(IncomingMessage msg);
        protected void QueueMessageToSend(OutgoingMessage msg) => Queue.Add(msg.Bytes);
        internal void Receive() => OnMessageReceived(new IncomingMessage());
    }

    public static class SideChannelManager
    {
        static readonly Dictionary<Guid, SideChannel> k_Registered = new Dictionary<Guid, SideChannel>();
        public static IEnumerable<SideChannel> Channels => k_Registered.Values;
        public static void RegisterSideChannel(SideChannel sideChannel) => k_Registered.Add(sideChannel.ChannelId, sideChannel);
        public static void UnregisterSideChannel(SideChannel sideChannel) => k_Registered.Remove(sideChannel.ChannelId);
    }
}

namespace Unity.MLAgents.Sensors
{
    public struct ObservationSpec { public int[] Shape; }
    public struct CompressionSpec { public bool IsPng; }

    public class ObservationWriter : List<float>
    {
        public static List<float> Read(ISensor sensor)
        {
            var writer = new ObservationWriter();
            sensor.Write(writer);
            return writer;
        }
    }

    public interface ISensor
    {
        string GetName();
        ObservationSpec GetObservationSpec();
        CompressionSpec GetCompressionSpec();
        byte[] GetCompressedObservation();
        int Write(ObservationWriter writer);
        void Update();
        void Reset();
    }

    public abstract class SensorComponent : MonoBehaviour { public abstract ISensor[] CreateSensors(); }

    /// <summary>It holds what it was given since its last update.</summary>
    public class PlainSensor : ISensor
    {
        protected readonly List<float> m_Values = new List<float>();
        readonly string m_Name;
        readonly int[] m_Shape;

        public PlainSensor(string name, params int[] shape) => (m_Name, m_Shape) = (name, shape);
        public string GetName() => m_Name;
        public ObservationSpec GetObservationSpec() => new ObservationSpec { Shape = m_Shape };
        public CompressionSpec GetCompressionSpec() => new CompressionSpec { IsPng = m_Shape.Length == 3 };
        public byte[] GetCompressedObservation() => new[] { (byte)m_Shape[0] };
        public virtual void Update() => m_Values.Clear();
        public virtual void Reset() => m_Values.Clear();

        public virtual int Write(ObservationWriter writer)
        {
            writer.AddRange(m_Values);
            return m_Values.Count;
        }
    }

    public class VectorSensor : PlainSensor
    {
        List<float> m_Observations;

        public VectorSensor(int observationSize, string name = null) : base(name ?? $"VectorSensor_size{observationSize}", observationSize) => m_Observations = m_Values;
        public void AddObservation(float observation) => m_Values.Add(observation);
        public void AddObservation(bool observation) => m_Values.Add(observation ? 1 : 0);
        public void AddObservation(IList<float> observation) => m_Values.AddRange(observation);
        public void AddObservation(Vector2 observation) => m_Values.AddRange(new[] { observation.x, observation.y });
        public void AddObservation(Quaternion observation) => m_Values.AddRange(new[] { observation.x, 0, observation.z, 1 });
        public void AddOneHotObservation(int observation, int range) => m_Values.AddRange(Enumerable.Range(0, range).Select(each => each == observation ? 1f : 0));
        public void AddObservation(Vector3 observation) => m_Values.AddRange(new[] { observation.x, observation.y, observation.z });
    }

    public class StackingSensor : PlainSensor
    {
        readonly ISensor m_WrappedSensor;
        readonly List<List<float>> m_Frames;

        public StackingSensor(ISensor wrapped, int numStackedObservations) : base(
            $"StackingSensor_size{numStackedObservations}_{wrapped.GetName()}",
            wrapped.GetObservationSpec().Shape.Select((size, axis) => axis == 0 ? size * numStackedObservations : size).ToArray())
        {
            m_WrappedSensor = wrapped;
            m_Frames = Enumerable.Repeat(Blank, numStackedObservations).ToList();
        }

        List<float> Blank => new float[m_WrappedSensor.GetObservationSpec().Shape[0]].ToList();

        public static ISensor[] Around(ISensor frame, int stacks) => new[] { stacks > 1 ? new StackingSensor(frame, stacks) : frame };

        public override void Update()
        {
            m_WrappedSensor.Update();
            m_Frames.Add(Blank);
            m_Frames.RemoveAt(0);
        }

        public override void Reset() => m_Frames.ToList().ForEach(_ => Update());

        public override int Write(ObservationWriter writer)
        {
            m_Frames[m_Frames.Count - 1] = ObservationWriter.Read(m_WrappedSensor);
            writer.AddRange(m_Frames.SelectMany(frame => frame));
            return writer.Count;
        }
    }

    public class CameraSensorComponent : SensorComponent
    {
        public Camera Camera;
        public int Width = 84, Height = 84, ObservationStacks = 1;
        public override ISensor[] CreateSensors() => StackingSensor.Around(new PlainSensor("CameraSensor", 3, Height, Width), ObservationStacks);
    }

    public class GridSensorComponent : SensorComponent
    {
        public string SensorName = "GridSensor";
        public string[] DetectableTags;
        public override ISensor[] CreateSensors() => new ISensor[] { new PlainSensor(SensorName + "-OneHot", DetectableTags.Length, 16, 16) };
    }

    public class RayPerceptionSensorComponentBase : SensorComponent
    {
        public string SensorName = "RayPerceptionSensor";
        public List<string> DetectableTags;
        public int RaysPerDirection = 3, ObservationStacks = 1;
        public float MaxRayDegrees = 70;
        public bool AlternatingRayOrder = true;

        public override ISensor[] CreateSensors() => StackingSensor.Around(
            new PlainSensor(SensorName, ((DetectableTags?.Count ?? 0) + 2) * (2 * RaysPerDirection + 1)), ObservationStacks);
    }
}

namespace Unity.MLAgents.Sensors.Reflection
{
    class ReflectionSensor : PlainSensor
    {
        public ReflectionSensor(FieldInfo field) : base($"ObservableAttribute:{field.DeclaringType.Name}.{field.Name}", field.FieldType == typeof(float) ? 1 : 3) { }
    }

    class EnumReflectionSensor : ReflectionSensor { public EnumReflectionSensor(FieldInfo field) : base(field) { } }

    public class ObservableAttribute : Attribute
    {
        internal static IEnumerable<ISensor> CreateObservableSensors(object o) =>
            o.GetType().GetFields().Where(field => field.GetCustomAttribute<ObservableAttribute>() != null)
                .Select(field => field.FieldType.IsEnum ? new EnumReflectionSensor(field) : new ReflectionSensor(field));
    }
}
